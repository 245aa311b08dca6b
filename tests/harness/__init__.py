"""What the test suites share. A test on real sockets starts everything through `world.World`."""
