_target_: mvdet.datasets.scene_file.read
path: ???
labels: null
