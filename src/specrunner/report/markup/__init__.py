"""Text, numbers and formulas as Markdown and MathML."""
