"""All the English that the stand-in knows. It holds no tool and no question."""


def _groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split("|")]


def _table(text: str) -> dict[str, list[str]]:
    """Read `key key: word word | ...` as the words for each key."""
    rows = [row.partition(":") for row in text.split("|")]
    table: dict[str, list[str]] = {}
    for keys, _, words in rows:
        for key in keys.split():
            table.setdefault(key, []).extend(words.split())
    return table


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = _set("a an the my our your his her their its this that these those some any")
PREPOSITIONS = _set("""about across after against along around at before between by during for
    from in inside into near of off on onto out over per since through to towards under until up
    using via with within without""")
QUESTION_WORDS = _set("what which who whose when where why how is are was were does did has")
# Words that point back at an earlier turn or result.
POINTERS = _set("it its there that this them they their same his her him she he those result")
NEGATIONS = _set("no not non without never off disable exclude skip don't isn't hasn't false")
# Words that neither pick a tool nor make a value.
FILLER = (
    DETERMINERS
    | PREPOSITIONS
    | QUESTION_WORDS
    | POINTERS
    | _set("""i me we us you am be been being do doing done have had having will would can could
    should shall may might must and or but if so as than then also too both each every all either
    not no yes ok okay please thanks thank hi hello hey sorry just only very really quite still yet
    already again now right currently current here more most much many other another else
    something anything someone somebody somewhere anyone thing things one ones like want need
    wonder wondering know tell give get got show see look looking find fetch retrieve return
    check let make take takes put go going come help try use work say says ask mind kindly quick
    quickly able whether given specific specified new actually instead exactly roughly moment
    outside information info detail details called named plus versus vs compare extract
    following next back down well mine ours long far soon later ago call reply answer
    respond tool tools keep meant works lives based whats hows wheres im pls plz thx rn atm asap btw
    lately recently usually normally probably maybe approximately away ever never always enough
    left remaining""")
)
# Everyday verbs and adjectives. They are values only after a word such as "the" or "for".
EVERYDAY = _set("""add apply arrive bad begin best better big bring buy came carry change cheap
    choose contain cost cover data drive drove due early eat end enter expect feel felt figure
    finish fit found free full gave goes gone good grab great grow happen hear heard high hold
    include large last late latest leave live lose lost love low made mean meet miss move offer
    open pay pick plan play prefer pull read ready recommend remember require run safe said saw
    seem seen sell send sent set short sit small sold spend spent stand start stay still stop
    suggest sure taken talk think thought told took travel turn visit wait walk watch went win won
    worth""")
# The word after one of these is a verb.
SUBJECTS = _set("i we you he she they who how i'd i'll i'm we're please")
# Words that may stand between a label and its value: "the city is Oslo", "order no. 7".
LINKS = DETERMINERS | _set(": = # - is are was be of to at as called named number no id set")
# Lower-case words that stand inside a name.
PARTICLES = _set("de da del la van von upon")
# Verbs that change something. Their tools are not called on a guess.
ACTIONS = _set("""add book buy cancel close create delete pay post refund remove reserve restart
    schedule send set transfer update write""")

LOOKUPS = _set("get fetch find check look lookup search retrieve list show read")

# Shapes and phrases that stand for a word: an SQL statement says "sql" without using the word.
IMPLIED = {
    "sql": r"\bselect\s.{1,300}\sfrom\b|\b(insert into|delete from|drop table|update \w+ set)\b",
    "url": r"://",
    "calculate": r"\d ?[+*×^] ?[\d(]|\d (-|/|plus|minus|times|divided by) [\d(]|% of \d",
    "add": r"\d ?\+ ?\d",
    "subtract": r"\d - \d",
    "multiply": r"\d ?[*×] ?\d|\d x \d",
    "divide": r"\d / \d",
    "convert": r"\d ?°?[a-z]+( [a-z]+)? (in|to|into) [a-z]+\W*$|how many \w+ (is|are|in) \d",
    "currency": r"\b(usd|eur|gbp|jpy|aud|cad|chf|inr|dollars|euros|yen)\b",
    "howto": r"\bhow (do|can|should) (i|we)\b|\bhow to\b",
    "price": r"\bhow much (is|are|for)\b",
    "status": r"\bwhere('s| is)\b|\b(up|down)\?",
    "position": r"\bwhere('s| is| are)\b",
    "distance": r"\bhow far\b",
    "count": r"\bhow many\b",
    "translate": r"\byou say\b|\b(in|to|into) (french|german|spanish|italian|japanese|chinese)\b",
    "send": r"^(please )?(tell|let) (?!me|us)",
    "create": r"\bnew\b",
}

SYNONYMS = _groups("""
    weather forecast temperature rain sunny snow hot cold warm hotter colder warmer
        umbrella windy humid |
    status state health healthy running alive ready progress | time clock | date day today |
    price cost quote worth trading fare charge expensive cheap | stock share ticker |
    stock inventory available availability left | convert conversion exchange change |
    calculate calculator calc compute evaluate arithmetic math maths expression |
    add sum plus total | subtract minus difference | multiply times product | divide quotient |
    average mean | search lookup query google | web online internet news |
    docs documentation document manual handbook guide faq knowledge policy howto |
    send email mail message text notify sms | book reserve reservation |
    schedule book arrange appointment meeting event calendar | remind reminder |
    alarm wake | timer countdown | author wrote written | calendar agenda | speed fast velocity |
    create add open file log record save raise register | update change edit modify set |
    set turn switch adjust dim | delete remove erase drop | cancel stop |
    restart reboot bounce | buy order purchase | transfer send move pay wire |
    track tracking parcel package shipment delivery | elevation altitude height tall taller |
    weight heavy weigh mass | depth deep | age old born | length duration |
    define definition meaning mean dictionary | validate valid verify validity |
    route directions | position locate location |
    flight fly | hotel stay room | recipe cook bake dish |
    song music play track listen | movie film | user customer account member client |
    employee staff | ticket issue bug | task todo | balance money funds | read open contents |
    nutrition calories protein | population inhabitants people | loan mortgage borrow |
    dice die roll | summarise summarize summary | dose dosage | light lamp | url link website page |
    thermostat heating degrees | picture image photo | positive love great excellent happy |
    negative hate terrible awful broken disappointed""")

# What a text argument holds, by a word in its name.
KINDS = _table("""
    email: email mail | url: url uri link website endpoint | sql: sql |
    path: path file filename filepath directory dir folder |
    date: date day deadline due birthday dob checkin checkout month | time: time |
    moment: when datetime timestamp |
    place: city location place country town region destination origin station airport timezone
        county |
    address: address street |
    person: person author artist customer recipient employee patient owner assignee
        attendee guest contact player student sender participant member speaker |
    code: id number code sku ticker symbol isbn reference ref key zip postcode phone version plate |
    measure: duration dose dosage quantity amount | expression: expression expr formula equation |
    query: query q question search keyword keywords topic prompt |
    prose: text body message content note description summary comment reason subject title task
        sentence phrase review""")

# Words that come before a value, by a word in the argument's name or by its kind.
LEADS = _table("""
    from source src origin start begin departure depart base old pickup checkin in sender: from
        between since leaving NUMBER |
    to target dest destination end arrival new dropoff checkout out recipient quote: to into until
        till through many |
    to target: in | min minimum: over above least from between more |
    max maximum budget limit: under below most within less | due deadline: by |
    namespace cluster project repo environment env folder bucket room warehouse channel: in on |
    place address: in at near for of to around | person: for to with by from of |
    date moment: on for |
    time moment: at | author artist director: by | subject topic query: about regarding on |
    query: for | title name: called titled named | reason: because |
    limit num count top n k results quantity qty length size days: top first last latest best |
    party guests people size servings seats passengers: for | age: aged is |
    job profession occupation role: as a an old | company employer: at for |
    item product: NUMBER""")

# Words that stand beside a value, on either side.
NEIGHBOURS = _table("""
    amount price cost bill total budget principal salary income subtotal: $ € £ dollars euros pounds
        usd eur gbp |
    percent percentage pct rate tip discount interest: % percent | age: years old |
    weight mass: kg kilos kilograms lb lbs pounds g grams weigh |
    height: cm m metres meters tall high |
    distance length radius: km kilometres kilometers miles m metres meters long |
    width: wide across | depth: deep |
    duration time term period: seconds minutes min hours days weeks months years |
    party guests people passengers servings attendees: people persons guests adults |
    temperature temp: degrees ° | limit num count top n k max: results items hits rows lines times |
    quantity qty: x units copies | lat: latitude | lon lng: longitude | sides: sided""")

# Other spellings of a value, for enums and for arguments that ask for a code.
ALIASES = _table("""
    usd: dollars $ | eur: euros € | gbp: pounds sterling £ | jpy: yen | inr: rupees | chf: francs |
    en: english | fr: french | de: german | es: spanish | it: italian | pt: portuguese |
    ja: japanese | zh: chinese | c metric: celsius | f imperial: fahrenheit | k: kelvin |
    celsius: c centigrade | fahrenheit: f | km: kilometres kilometers | mi: miles |
    m: metres meters | cm: centimetres centimeters | ft foot: feet | kg: kilograms kilos |
    lb lbs: pounds | g: grams | oz: ounces | asc: ascending | desc: descending | high: urgent |
    add: plus + sum | subtract: minus | multiply: times * | divide: /""")

# Sizes of the units that are converted when an argument's name asks for another one.
UNITS: tuple[dict[str, float], ...] = (
    {"second": 1, "minute": 60, "min": 60, "hour": 3600, "day": 86400, "week": 604800},
    {"month": 1, "year": 12},
    {"mm": 1, "cm": 10, "m": 1000, "metre": 1000, "meter": 1000, "km": 1e6},
    {"mg": 1, "g": 1000, "gram": 1000, "kg": 1e6},
)

_SMALL, _TENS, MONTHS, WEEKDAYS = _groups("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen | twenty thirty forty fifty sixty seventy eighty ninety |
    january february march april may june july august september october november december |
    monday tuesday wednesday thursday friday saturday sunday""")
NUMBERS = {word: n for n, word in enumerate(_SMALL)} | {w: 20 + 10 * n for n, w in enumerate(_TENS)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6}
