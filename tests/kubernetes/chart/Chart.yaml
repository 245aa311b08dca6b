apiVersion: v2
name: driver
description: A driver's controller, which knows nothing of csimux.
version: 1.0.0
