"""The steps that change a design's weights, and the chain that carries them into its variance."""
