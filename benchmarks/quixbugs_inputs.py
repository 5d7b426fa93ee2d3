"""Random arguments for each QuixBugs program, within the preconditions that its docstring states."""


def numbers(dice, least=0, low=-9, high=9):
    return [dice.randint(low, high) for _ in range(dice.randint(least, 9))]


def distinct(dice, least=0, most=9):
    return dice.sample(range(-5, 25), dice.randint(least, most))


def word(dice, letters="abc", most=6):
    return "".join(dice.choices(letters, k=dice.randint(0, most)))


def nested(dice, depth=3):
    return [
        nested(dice, depth - 1) if depth and dice.random() < 0.4 else dice.choice([0, 7, "a", "bc"])
        for _ in range(dice.randint(0, 4))
    ]


def nearly_sorted(dice):
    items, reach = sorted(distinct(dice)), dice.randint(0, 4)
    blocks = [items[start : start + reach + 1] for start in range(0, len(items), reach + 1)]
    return [item for block in blocks for item in dice.sample(block, len(block))], reach


def palindrome(dice):
    half = [dice.choice([1, 5, 9]), *dice.choices([0, 3, 8, 9, 9], k=dice.randint(0, 2))]
    return half + half[::-1][dice.randint(0, 1) :]


def not_last_permutation(dice):
    items = distinct(dice, least=2)
    return items[::-1] if items == sorted(items, reverse=True) else items


def postfix(dice, depth=3):
    if depth == 0 or dice.random() < 0.3:
        return [dice.randint(1, 99) / 4]
    return [*postfix(dice, depth - 1), *postfix(dice, depth - 1), dice.choice("+-*/")]


def infix(dice):
    pairs = [(dice.choice("+-*/"), dice.randint(0, 20)) for _ in range(dice.randint(0, 6))]
    return [dice.randint(0, 20), *(token for pair in pairs for token in pair)]


def knapsack_items(dice):
    return [[dice.randint(1, 12), dice.randint(1, 30)] for _ in range(dice.randint(0, 6))]


ARGUMENTS = {
    "bitcount": lambda dice: [dice.randrange(2 ** dice.randint(0, 40))],
    "bucketsort": lambda dice: [numbers(dice, low=0, high=(top := dice.randint(0, 12))), top + 1],
    "find_first_in_sorted": lambda dice: [sorted(numbers(dice, low=0, high=6)), dice.randint(-1, 7)],
    "find_in_sorted": lambda dice: [sorted(distinct(dice)), dice.randint(-6, 25)],
    "flatten": lambda dice: [nested(dice)],
    "gcd": lambda dice: [dice.randint(0, 120), dice.randint(0, 120)],
    "get_factors": lambda dice: [dice.randint(1, 10 ** dice.randint(1, 4))],
    "hanoi": lambda dice: [dice.randint(0, 5), *dice.sample([1, 2, 3], 2)],
    "is_valid_parenthesization": lambda dice: [word(dice, "()", 8)],
    "kheapsort": nearly_sorted,
    "knapsack": lambda dice: [dice.randint(0, 25), knapsack_items(dice)],
    "kth": lambda dice: [items := numbers(dice, least=1), dice.randrange(len(items))],
    "lcs_length": lambda dice: [word(dice, most=9), word(dice, most=9)],
    "levenshtein": lambda dice: [word(dice), word(dice)],
    "lis": lambda dice: [distinct(dice)],
    "longest_common_subsequence": lambda dice: [word(dice), word(dice)],
    "max_sublist_sum": lambda dice: [numbers(dice)],
    "mergesort": lambda dice: [numbers(dice)],
    "next_palindrome": lambda dice: [palindrome(dice)],
    "next_permutation": lambda dice: [not_last_permutation(dice)],
    "pascal": lambda dice: [dice.randint(1, 20)],
    "possible_change": lambda dice: [dice.sample(range(1, 12), dice.randint(0, 4)), dice.randint(0, 25)],
    "powerset": lambda dice: [distinct(dice, most=5)],
    "quicksort": lambda dice: [numbers(dice)],
    "rpn_eval": lambda dice: [postfix(dice)],
    "shunting_yard": lambda dice: [infix(dice)],
    "sieve": lambda dice: [dice.randint(0, 150)],
    "sqrt": lambda dice: [dice.uniform(1, 500), dice.choice([0.5, 0.1, 0.01, 0.001])],
    "subsequences": lambda dice: [dice.randint(-2, 4), dice.randint(0, 8), dice.randint(0, 4)],
    "to_base": lambda dice: [dice.randint(1, 100_000), dice.randint(2, 36)],
    "wrap": lambda dice: [
        " ".join(word(dice) + "x" for _ in range(dice.randint(0, 12))),
        dice.randint(8, 30),
    ],
}
