_target_: mvdet.datasets.multiviewx.read
path: data/multiviewx
views: null
