"""Figures, tables and the page. Nothing else imports matplotlib."""
