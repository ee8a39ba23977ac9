_target_: mvdet.datasets.wildtrack.read
path: data/wildtrack
views: null    # a subset, such as [1,3]
