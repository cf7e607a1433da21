"""Operations on a whole project: document lookup, cost estimates and takedowns."""
