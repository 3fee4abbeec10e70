"""Charts and diagrams drawn with Matplotlib. Only `report.painter` imports this, and only when it draws."""
