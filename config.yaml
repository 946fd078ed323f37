# Everything that osrflow can run. As it stands, this file runs the demo; the files in presets/
# select other parts of it. docs/configuration.md has the rules.

name: demo    # the report goes to <storage.results>/<name>/
scale: demo   # which of each study's lists applies: demo, test, quick or paper
run: [regularizers, stacked, adam, depth, l2_search]
seeds: null   # a count or a list here replaces every study's seeds

# The machine. Changing these retrains nothing.
device: auto      # auto, cpu or cuda. auto takes a GPU if there is one, and at paper scale insists
precision: auto   # auto is the fastest that the hardware has natively; or float32
threads: auto     # CPU threads for each run

storage:
  data: data        # downloaded archives
  results: results  # models, features and reports
  cache: .cache     # safe to delete while nothing runs

# `path` names a local archive or its extracted folder, in place of the download.
datasets:
  digits: {title: Digits, format: digits}
  digit_pairs: {title: Digit pairs, format: digit_pairs}
  cifar10:
    title: CIFAR-10
    format: cifar10
    path: null
    urls:
      - https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz
      - https://storage.googleapis.com/tensorflow/tf-keras-datasets/cifar-10-python.tar.gz
    sha256: 6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce
  cifar100:
    title: CIFAR-100
    format: cifar100
    path: null
    urls:
      - https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz
      - https://storage.googleapis.com/tensorflow/tf-keras-datasets/cifar-100-python.tar.gz
    sha256: 85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7
  # These two cannot be read yet. The report marks their rows as not run.
  tiny_imagenet: {title: Tiny ImageNet, format: tiny_imagenet}
  aircraft: {title: FGVC-Aircraft, format: aircraft}

# Every setting, at the first paper's full size. A benchmark, a study's `settings`, a variant and a
# sweep may each change any of them; the later in that order wins.
defaults:
  # Data
  dataset: null
  unknown: auto          # how many classes each seed holds out, or a list of names or positions.
                         # auto: as in `partitions`, none with `unknown_dataset`, else a third
  partitions: []         # the first seeds' sets of unknown classes; later seeds get other sets
  unknown_dataset: null  # take the unknown images from this data set's test images
  validation: 0.1        # share of each class's training images, if the data has no such part
  # Network
  backbone: resnet18     # resnet18, resnet34, resnet50 or resnet101
  width: 64              # channels of the first stage
  stem: auto             # small (up to 64 px), pooled (up to 128 px) or imagenet
  # Training
  epochs: 500
  batch_size: 128
  optimizer: sgd         # sgd or adam
  learning_rate: 0.1
  momentum: 0.9          # of SGD
  schedule: cosine       # cosine or constant
  keep_epoch: last       # last, or best by validation accuracy
  # Augmentation, drawn for each image
  flip: true
  pad: 0.125             # of the side, filled with the training mean, before a random crop
  jitter: 0.2            # brightness, contrast and saturation each vary by up to this share
  # Regularizers
  weight_decay: 0        # a number, or auto: l2_constant / the network's parameter count
  l2_constant: 1100
  decay_norm_scales: true  # whether batch-norm scales decay too. Biases never do
  label_smoothing: 0
  mixup: false
  cutmix: false
  mix_alpha: 1           # the mixing share is Beta(alpha, alpha); 1 is uniform
  # Scores and metrics. Changing these trains nothing and extracts no features.
  scores: [prototype, max_softmax, max_logit]
  prototype_distance: euclidean  # of the score `prototype`; or manhattan
  overlap_distance: euclidean    # or cosine
  overlap_bins: auto             # a count, or auto for Freedman-Diaconis

# `like` starts from another benchmark. `published` names the paper's row to show beside ours.
benchmarks:
  ci_6_4:
    title: CI 6-4
    published: CI 6-4
    dataset: cifar10
    # The random partitions of Neal et al. 2018
    partitions: [[3, 6, 7, 8], [1, 2, 4, 6], [2, 3, 4, 9], [0, 1, 2, 6], [4, 5, 6, 9]]
  ci_10:
    title: CI 10+
    published: CI 10+
    dataset: cifar10
    unknown_dataset: cifar100
  ci_100:
    title: CI 100+
    published: CI 100+
    dataset: cifar100
    unknown_dataset: cifar10
    backbone: resnet34
  tin_100_100:
    title: TIN 100-100
    published: TIN 100-100
    dataset: tiny_imagenet
    unknown: 100
    backbone: resnet34
  fgvca_35_35:
    title: FGVCA 35-35
    published: FGVCA 35-35
    dataset: aircraft
    unknown: 35
    backbone: resnet50
    batch_size: 8
    learning_rate: 0.01

  ci_6_4_quick:
    title: CI 6-4, narrow
    published: CI 6-4
    like: ci_6_4
    width: 16
    epochs: 20

  digits_6_4:
    title: Digits 6-4
    dataset: digits
    unknown: 4
    width: 8
    epochs: 10
    batch_size: 64
    learning_rate: 0.05
    flip: false        # a mirrored digit is not that digit
    l2_constant: 350   # a weight decay of 2e-3 at this width
  digit_pairs_50_50:
    title: Digit pairs 50-50
    like: digits_6_4
    dataset: digit_pairs
    unknown: 50
    epochs: 8
  digits_test:
    title: Digits 6-4, brief
    like: digits_6_4
    epochs: 5

# A variant is a recipe. `combine` merges other variants' settings.
variants:
  base: {title: Base}
  l2: {title: L2, weight_decay: auto}
  ls: {title: LS, label_smoothing: 0.1}
  mu: {title: MU, mixup: true}
  cm: {title: CM, cutmix: true}
  cm_l2: {title: CM + L2, combine: [cm, l2]}
  cm_l2_ls: {title: CM + L2 + LS, combine: [cm, l2, ls]}

# A study is benchmarks x variants x seeds, and x the values of its `sweep`. Each list is given
# once, or for each scale. `seeds` is a count or a list.
studies:
  regularizers:
    title: Single regularizers
    variants: [base, l2, ls, mu, cm]
    seeds: {default: 3, test: 1}
    benchmarks:
      paper: [ci_6_4, ci_10, ci_100, tin_100_100, fgvca_35_35]
      quick: [ci_6_4_quick]
      demo: [digits_6_4, {name: digit_pairs_50_50, seeds: 1}]
      test: [digits_test]
  stacked:
    title: Stacked regularizers
    variants:
      default: [base, l2, ls, cm, cm_l2, cm_l2_ls]
      test: [base, l2, ls, cm, cm_l2_ls]
    seeds: {default: 3, demo: 1, test: 1}
    benchmarks: {paper: [ci_10], quick: [ci_6_4_quick], demo: [digits_6_4], test: [digits_test]}
  adam:
    title: Adam
    variants: [base, l2, ls, mu, cm]
    settings: {optimizer: adam, learning_rate: 1e-3}
    seeds: {default: 3, demo: 1, test: 1}
    benchmarks: {paper: [ci_10], quick: [ci_6_4_quick], demo: [digits_6_4], test: [digits_test]}
  depth:
    title: Depth
    variants: [base]
    sweep: {backbone: [resnet18, resnet101]}
    seeds: {default: 3, demo: 1, test: 1}
    benchmarks: {paper: [ci_10], quick: [ci_6_4_quick], demo: [digits_6_4], test: [digits_test]}
  l2_search:
    title: The search for the weight decay
    variants: [l2]
    sweep: {weight_decay: [1e-6, 1e-5, 1e-4, 1e-3]}
    seeds: {default: 3, demo: 1, test: 1}
    benchmarks: {paper: [ci_10], quick: [ci_6_4_quick], demo: [digits_6_4], test: [digits_test]}
