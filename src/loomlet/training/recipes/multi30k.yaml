# German to English on Multi30k (Elliott, Frank, Sima'an and Specia 2016), from its makers' repository.
task: translate
budget:
  minutes: 5
data:
  - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.de.gz
    sha256: 726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6
  - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.en.gz
    sha256: d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f
valid:
  - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.de.gz
    sha256: f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a
  - url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.en.gz
    sha256: 14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28
