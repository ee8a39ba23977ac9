model: facebook/detr-resnet-50    # a transformers model (hub name or folder), or fasterrcnn
weights: null        # a local file for fasterrcnn
files: null          # instead: a folder with <camera>.txt (MOT) or <camera>.json (COCO)
person_class: null   # the class of people in those files, where they do not name it
threshold: 0.7       # the score from which a box is used
person_height: 80    # pixels that the detector needs; where people are smaller, it looks closer
cache: null          # a folder; default: mvdet in the user's cache folder
