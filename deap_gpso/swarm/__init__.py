"""The geometric particle swarm: its move, its topologies and its guidances."""
