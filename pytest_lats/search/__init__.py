"""Language Agent Tree Search (Zhou et al., arXiv:2310.04406), free of pytest and models.

``loop.py`` repeats the paper's steps: select a node, reflect on it, expand it, evaluate each child
and backpropagate its reward. There is no simulation step, since running a candidate's tests gives
its true reward. ``tree.py`` holds the nodes and UCT, and ``policy.py`` says where the next try
goes. A job takes part by implementing ``loop.Problem``.
"""
