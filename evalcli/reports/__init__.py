"""Results as tables, JSON, Markdown, JUnit, CSV and HTML; gates."""

from evalcli.reports.write import check_available, write_reports

__all__ = ["check_available", "write_reports"]
