"""Results as tables, JSON, Markdown, JUnit, CSV and HTML; gates."""
