"""Held-out curves over any parameter of any scikit-learn clusterer."""
