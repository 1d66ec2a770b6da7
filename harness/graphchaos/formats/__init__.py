"""What the layers say to each other and save: results, messages, points, paths and limits."""
