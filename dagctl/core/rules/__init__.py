"""Private. What may happen next to a cell or a run. The tick obeys these, and `why` quotes them."""
