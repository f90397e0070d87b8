# Evaluations play the whole corridor from the first: callbacks change only the copies that train.
algorithm: q_learning
env: curriculum:Corridor
total_steps: 20_000
params: {learning_rate: 0.5, epsilon: 0.02}
eval: {metric: is_success, stop_at: 1}
log: {every: 200}
callbacks: [curriculum:Curriculum]
