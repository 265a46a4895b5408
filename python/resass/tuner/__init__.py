"""Times candidate schedules on a GPU, and picks those that `resass convert` builds."""
