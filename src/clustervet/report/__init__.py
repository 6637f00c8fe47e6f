"""Terminal text, figures and HTML."""
