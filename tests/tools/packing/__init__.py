"""How much of a GPU fleet each strategy hands out, on a public trace."""
