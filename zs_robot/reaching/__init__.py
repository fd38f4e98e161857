"""What arms and bases share: a point that comes to rest where a reward of its position peaks."""
