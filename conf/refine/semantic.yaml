filter: auto          # drop people off the floor; auto does, unless that alone would need a download
backproject: true     # fit boxes and heights to the person masks
masks: segmenter      # or background, which needs no download
segmenter: openmmlab/upernet-convnext-tiny    # an ADE20K model: hub name or folder
label_images: null    # instead: a folder with classes.txt and <camera>/<frame>.png
area: null            # instead of the automatic area: a saved area.npz, or a CSV polygon (x,y)
frames: 25            # frames behind the automatic area and the first background
ground: [floor, road, sidewalk, grass, earth, path, rug, field, sand, runway, land]
person: [person]
fit:
  radius: 1           # R2, in metres
  height: 1.7         # metres, to start from
  aspect: 0.35        # a box's width over its height
  step: 5             # the first step, in units of 3 cm; it halves every 3 iterations
  iterations: 8
