_target_: mvdet.datasets.wildtrack.read
path: data/wildtrack
views: null
