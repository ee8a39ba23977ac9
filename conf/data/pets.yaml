_target_: mvdet.datasets.pets.read
path: data/pets2009
sequence: S2L1    # or CityCenter, S1L2-1, ...
views: null       # such as [1,5,6,8]; null is those of these four that are present
boxes: null       # view 1's labels, if not PETS2009-<sequence>.xml
