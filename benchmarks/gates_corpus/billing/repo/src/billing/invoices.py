def average(amounts):
    return sum(amounts) // len(amounts)


def months_to_repay(debt, instalment):
    months = 0
    while debt != 0:
        debt -= instalment
        months += 1
    return months


def add_line(line, lines=[]):  # noqa: B006
    lines.append(line)
    return lines


def discounted(cents, percent):
    return cents * (100 - percent) // 100
