_target_: mvdet.datasets.pets.read
path: data/pets2009
sequence: S2L1
views: null
boxes: null
