"""The evidence for each candidate, in units that are free of the table's scale.

Every function here gives named columns, with a value for each partition.
"""
