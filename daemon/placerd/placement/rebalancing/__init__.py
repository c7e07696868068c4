"""Plans that rebalance a whole fleet."""
