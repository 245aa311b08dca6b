"""What the black-box tests share. A test starts everything through `world.World`."""
