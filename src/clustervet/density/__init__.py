"""Groups as connected dense regions."""
