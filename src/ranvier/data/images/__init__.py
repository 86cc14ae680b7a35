"""Images: from files to arrays, and from arrays of any size to a network's inputs."""
