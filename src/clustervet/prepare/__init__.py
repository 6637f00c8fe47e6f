"""From typed columns to the views in which groups are sought."""
