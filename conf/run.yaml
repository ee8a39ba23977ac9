out: null          # the folder for results; default: a new one in outputs/
overwrite: false   # replace earlier results in `out`, once the new ones are whole
