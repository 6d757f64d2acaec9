"""Explains a Pulumi preview for a pull request: what changes, what it costs, and what it puts at risk.

`plan.py` reads the preview, and `before_after.py` turns it into the stack before, the stack after, and the
edits between them. `risks/` judges each edit, and `unjudged.py` reports what is left over. `report.py` adds
the findings of the ordinary rules and applies waivers, and `markdown.py` writes the comment.
"""
