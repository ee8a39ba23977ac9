rule: paper
threshold: 0
