"""The nodes that play the attacker."""
