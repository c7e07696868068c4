"""`placerd demo`: a simulated fleet and a short story, told through a running cell's topics."""
