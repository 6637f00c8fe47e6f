"""From candidates to evidence, to scores, to the answer."""
