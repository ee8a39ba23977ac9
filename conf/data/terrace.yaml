_target_: mvdet.datasets.terrace.read
path: data/terrace
views: null    # a subset, such as [1,3]
