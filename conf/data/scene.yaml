_target_: mvdet.datasets.scene_file.read
path: ???
labels: null    # a CSV that stands in for the labels that the scene file names
