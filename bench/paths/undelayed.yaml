# Perfect links, for what depends only on the nodes.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
  - between: [middle, east]
