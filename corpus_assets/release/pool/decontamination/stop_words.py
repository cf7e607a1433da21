"""Stop words, which do not distinguish one question from another: function words and exam vocabulary."""

ENGLISH = """
about above after all also am an and any are as at be because been before being below between both but by can cannot
could did do does don each either else for from get go had has have he her here him his how if in into is isn it its
just know like ll many may me mean might more most much must my neither next no none nor not now of on one only or
other our out re said same say she should so some such than that the their them then there these they think this those
three to two up us ve want was we were what when where whether which who whom why will with would yes you your
according accurate answer answers apply author based best choice choices choose correct correctly describe describes
determine determined enough example except explain false following four given happen happens idea ii iii incorrect
inferred information insufficient iv least letter likely listed main multiple option options paragraph passage please
provided question questions right select sentence statement statements step text true wrong
"""
CHINESE = """
的了是在和与及或不没有无也都就这那哪个些一二三四五项种条什么吗呢吧啊为何如怎样你我他她它们中之其于对以可能会要
下列上面述说法叙表描正确错误选择答案问题请回属关各均全皆非最符合根据文内容包括
"""
STOP_WORDS = ENGLISH + CHINESE
