sampler: crops         # Psi runs on each cell's crop
backbone: googlenet    # googlenet, alexnet or a timm name
depth: 23              # d; null is the whole network
head: concat           # Phi: concat, pooled, forest or tree
hidden: [1024, 512]
trees: 100             # for head=forest
cell: null             # metres; null keeps the data set's own grid
crop:
  size: 224
  shape: square        # or warp, which stretches the box to the crop
  padding: 0.1         # around the box, as a share of its side
  narrow: 50           # pixels cut from each side of 224, in the multi-view stage
nms:
  kind: rectangles     # on the cells' rectangles in one view, or ground
  view: null           # that camera's name; null is the first
  overlap: 0.3         # IoU, for rectangles
  radius: 0.5          # metres, for ground
