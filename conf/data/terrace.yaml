_target_: mvdet.datasets.terrace.read
path: data/terrace
views: null
