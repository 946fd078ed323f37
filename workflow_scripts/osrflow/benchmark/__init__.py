"""Times osrflow's training step beside the loop that researchers write today."""
