"""The files of entities that are no ordinary tables."""
