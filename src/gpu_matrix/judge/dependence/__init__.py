"""What does an outcome follow: the mask, an axis, a GPU, chance or nothing?"""
