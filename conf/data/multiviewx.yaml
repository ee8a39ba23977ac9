_target_: mvdet.datasets.multiviewx.read
path: data/multiviewx
views: null    # a subset, such as [1,3]
