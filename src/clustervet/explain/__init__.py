"""Groups in the user's terms: profiles, cross-tabs, outcomes, rules and the map."""
