"""The attacker: launder -> train -> sample."""
