"""The English words that the splitter knows. Verbs are grouped by what they say about time."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Describe how things are.
STATE_VERBS = words("""
    abound accentuate add adorn await bathe be belong blanket blend border can capture carry cast complement consist
    contain continue contrast convey could create decorate depict dominate dot drape dwell emphasise emphasize enhance
    evoke exist exude face feature feel flank frame hang have highlight hold include keep know lead lean lie like line
    linger live look loom love match may meet might mirror need nestle offer overlook own perch prevail reflect reign
    remain resemble reside rest rule seem should show showcase sit span sprawl stand stay suggest surround symbolise
    symbolize thrive tower want wear would
""")
# Go on for the whole clip, unless a goal ends them: "walks" against "walks in".
ACTIVITY_VERBS = words("""
    admire amble bask beam billow blaze blow bob browse bubble burn bustle buy buzz cascade chat chatter chirp circle
    come cook crackle crawl cruise curl dance dangle drift drip drive enjoy explore filter flap flicker float flow
    flutter fly gallop gaze gleam glide glimmer glint glisten glitter glow go graze grow haggle hike hover hum hunt
    hurry illuminate jog lap laugh learn listen lounge march meander mingle move paddle play pray pulse radiate read
    relax ride ripple roam roll run rustle sail sell serve shimmer shine shop sing sip skate ski sleep smile soar
    sparkle speak spin stare stream stretch stroll study surf sway swim swirl talk teach travel trickle trot twinkle
    twirl wade wag wait walk wander watch weave wind work write
""")
RESULT_VERBS = words("cause create form make produce")
RESTING_VERBS = words("bask gaze graze listen lounge read relax sleep stare wait watch")
# Trace a line or an expression even with a goal: "stares into the fire", "winds up the hill".
GOALLESS_VERBS = words("extend fade flow gaze peek peer reach rise smile stare stretch wind")
# Leave the world changed.
CHANGE_VERBS = words("""
    appear approach arrive awaken become begin breach break burst capsize catch cave change close collapse collide
    crack crash crumble darken depart derail detonate disappear disintegrate dissolve dive drop emerge enter erupt
    escape exit explode extinguish flood freeze grab hatch hit ignite implode invade jump land launch leap materialise
    materialize melt morph open overflow pop pounce rupture scatter shatter shut sink slam slip smash snap snatch spill
    splinter split sprout start stop strike stumble topple transform trip tumble unfurl vanish wake
""")
# Changes that cannot be a thing's habit, as opening is a door's.
BREAKING_VERBS = words("""
    begin burst capsize collapse crumble disintegrate erupt explode implode morph pop scatter shatter start topple
    transform vanish
""")
UNMISTAKABLE_VERBS = (BREAKING_VERBS - {"begin", "start", "scatter", "pop"}) | words("appear arrive emerge enter")
ACTION_VERBS = words("""
    accelerate accept adjust advance aim apply arrange ascend assemble attach attack bake balance bang bark bat beat
    bend bite blast blink bloom blossom blush boil bolt bounce bow box brake breathe brew brighten bring brush buckle
    build bump bury call carve cause celebrate charge chase check cheer chew chop churn clap clean clear click climb
    coil collect color colour comb connect cool count cover creep cross crouch crowd crumple crush cry cut dart dash
    deflate deliver descend destroy devour dig dim dip discover disperse do dodge drag drain draw dribble drink drizzle
    dry duck dump dunk eat embrace empty engulf erase examine exhale expand extend fade fall feed fetch fight fill find
    finish fire fix flare flash flatten flee flick fling flip fold follow form frown fry garnish gather get give glance
    grasp grate greet grin grind grip growl gush halt hammer hand harden head heat hide hoist honk hop howl hug hurl
    increase inflate inhale insert inspect iron jam juggle kick kiss knead kneel knock lay leave lick lift light load
    lock lose lower lunge make measure mix mount nibble nod notice nudge observe orbit pack paint pan park pass paste
    pat pause peck peek peel peer pet pick pile pin place plant pluck plug plummet plunge point poke polish pose pour
    prepare press print produce puff pull pump punch push put race rain raise reach realise realize rear recede receive
    release remove repair replace retract retreat retrieve return reveal reverse ring rinse rip rise roar rock rotate
    rub rush salute say scan scoop score scramble scratch scream scrub scurry seal search see seize send set settle sew
    shake shape shave shed shift shoot shout shove shrink shrug shuffle sigh sign skid skip slice slide slither slow
    smell sneak sneeze sniff soak solve speed splash spot spray spread spring sprinkle sprint squat squeeze squirt
    stack stamp staple steal steer step stick stir stomp straighten strum stuff submerge surface surge swallow swarm
    sweep swell swing swipe switch swoop take tap taste tear think throw thunder tie tighten tilt tip toss touch trace
    track trim try tuck tug turn twist type uncover unfold unload unlock unpack unroll untie unveil unwrap unzip uproot
    use wash water wave whip whisk whisper wilt wink wipe wither wobble wrap yawn yell zip zoom
""")
VERBS = STATE_VERBS | ACTIVITY_VERBS | CHANGE_VERBS | ACTION_VERBS
# In the passive these say how a thing is: "is covered by snow", "is turned off".
SCENERY_VERBS = words("build color colour cover fill follow light mark paint roll set shape turn")
POSTURE_VERBS = words("sit stand lie lean")
IRREGULAR_PAST = dict(
    pair.split(":")
    for pair in words("""
        ate:eat became:become began:begin bent:bend bit:bite blew:blow blown:blow broke:break broken:break
        brought:bring built:build came:come caught:catch crept:creep drank:drink drawn:draw drew:draw drove:drive
        dug:dig eaten:eat fed:feed fell:fall fled:flee flew:fly found:find froze:freeze gave:give got:get grew:grow
        had:have held:hold hid:hide hung:hang knelt:kneel leapt:leap made:make met:meet ran:run rang:ring rode:ride
        sang:sing sank:sink sat:sit saw:see shook:shake slept:sleep slid:slide spun:spin stole:steal stood:stand
        struck:strike swam:swim swept:sweep swung:swing taken:take threw:throw thrown:throw took:take tore:tear
        torn:tear was:be went:go were:be woke:wake wore:wear wound:wind wrote:write
    """)
)
# Verbs that prompts use as nouns at least as often: "city lights", "ocean waves".
NOUN_LIKE = words("""
    bat beam blanket bloom blossom bolt border bow box brush bubble can cave circle color colour contrast cover crack
    crowd curl dot drink drop duck face feature fire flare flash fly form frame hammer hand head highlight iron land
    leave light line match mirror pack paddle paint pan park pet pile pin place plant point rain ring ripple rock roll
    sail score set shape shed shoot shop show sign sink skate ski slice sparkle splash spot spring sprinkle sprout
    stack stamp stand step stick stream surface swirl switch tear thunder tie tip tower trace track trip type water
    wave wind work
""")

SINGULAR_DETERMINERS = words("a an one another each every")
POSSESSIVES = words("his her its their my our your")
DETERMINERS = (
    SINGULAR_DETERMINERS
    | POSSESSIVES
    | words("the this these those some several many few two three four five six seven eight nine ten both all more no")
)
SINGULAR_PRONOUNS = words("he she it someone somebody something everyone everything")
SUBJECT_PRONOUNS = SINGULAR_PRONOUNS | words("they we i you")
OBJECT_PRONOUNS = words("it them him itself himself herself themselves everything something")
COUNTING_WORDS = (DETERMINERS | SUBJECT_PRONOUNS) - {"many", "some"}
IRREGULAR_PLURALS = words(
    "people children men women they we i you deer fish sheep geese mice cattle police feet teeth both crew staff all"
)
PARTICLES = words("in out up down off away back over open apart shut inside outside forward ashore past by")
GOALS = words("into onto to")
PREPOSITIONS = GOALS | words("""
    about above across against along amid amidst among around at atop behind below beneath beside between beyond by
    down during for from in inside like near of off on outside over past through throughout toward towards under
    underneath up upon with within without
""")
SUBORDINATORS = words("as while whilst who whose which because though although if")
HABIT_ADVERBS = words("always usually often never sometimes once forever rarely seldom occasionally typically daily")
ORDERING_ADVERBS = words("finally eventually later soon")
ADVERBS = HABIT_ADVERBS | ORDERING_ADVERBS | words("again also just now still even first together almost then very too")
COLOURS = words("black blue brown crimson gold gray green grey orange pink purple red silver violet white yellow")
ADJECTIVES = COLOURS | words("""
    ancient autumn bare big bigger bright broken busy calm clean clear cold colored cosy cozy crisp cute dark deep
    delicate dense distant dry dull dusty elderly elegant empty fallen fast fat fierce flat fluffy foggy fresh frozen
    furry gentle giant golden happy heavy high hot huge icy intricate juicy large larger little lone lonely long loud
    lovely low lush massive matte misty modern mysterious narrow natural neon new old opaque pale plush precise quiet
    rich rocky rough round rustic rusty sad sandy second serene sharp shiny short silent sleek slow small smaller smooth
    snowy soft strong sudden sunny swift tall thick thin third tiny tired tropical vast vibrant violent warm wet wide
    wild wooden young
""")
NOT_ADVERBS = words("family butterfly dragonfly firefly fly lily belly jelly assembly rally gully trolly holly italy")
DIRECTIONS = words("away back bottom down east front left north right side south top up west")
TIMES_OF_DAY = words("autumn dawn day dusk evening morning night noon spring summer sunrise sunset winter")
TIME_NOUNS = words("moment time day days night era age instant hour season year")
# What moves in the background of a scene that holds still.
AMBIENT_SUBJECTS = words("""
    air breeze bubbles clouds droplets dust flames fog glow hair haze leaves light lights mist moonlight particles path
    petals rain raindrops rays reflections river road shadows smoke snow snowflakes sparks steam stream sun sunlight
    traffic trail water waterfall waves wind
""")
# What follows in space, not in time: "a shepherd followed by a dog".
FOLLOWERS = words("""
    band boat boy bus calf car cart cat chick children convoy crowd cub dog dolphin drone duck duckling entourage fan
    flock foal friend girl goat group guard gull herd horse kid kitten lamb line man men pack people photographer puppy
    rider robot runner seagull servant shadow sheep soldier swarm tourist trail truck van wolf woman women
""")

# Words that mark a phrase as being about the look of the clip.
STYLE_WORDS = words("""
    2d 3d aerial aesthetic analog anamorphic angle animated animation anime aperture arri artstation atmosphere
    atmospheric award-winning backlight backlighting backlit black-and-white blur bokeh camera cartoon cel-shaded cgi
    chiaroscuro cinematic cinematography claymation close-up close-ups closeup composition contrast cyberpunk daylight
    desaturated detail detailed details documentary dof dolly dramatic dreamy dslr ethereal exposure film filmed filmic
    focus footage fps framing ghibli gopro grade graded grading grain grainy handheld hd hdr high-angle high-contrast
    high-quality high-resolution hyper-realistic hyperlapse hyperrealistic illustration imax kodak lens lighting lit
    low-angle low-key macro masterpiece monochrome mood moody noir octane painterly painting palette pan panning pastel
    perspective photo photography photoreal photorealism photorealistic pixar pov push-in quality realism realistic
    render rendered rendering resolution retro saturated saturation sepia shot shots slo-mo slow-mo slow-motion
    steadicam stop-motion style styled stylised stylized sunlight telephoto tilt tilt-shift time-lapse timelapse tones
    tracking tripod uhd ultra-detailed ultra-realistic unreal vhs vignette vintage volumetric watercolor watercolour
    wide-angle zoom
""")
# Words that keep style words company, but mean little alone.
STYLE_COMPANIONS = words("""
    art best blue bright color colors colour colours cool depth diffused down drone dynamic engine establishing extreme
    field flare golden hard harsh high highly hour left light low medium motion muted natural neon oil out overhead
    right rim shadows shallow sharp slow smooth soft static steady studio ultra up vibrant view vivid warm wide
""")
CREDIT_WORDS = words("directed inspired trending")
SHOT_WORDS = words("close-up close-ups closeup mid-shot pan shot shots tilt zoom zoom-in zooming")
CUTTING_VERBS = words("cut cuts cutting pan pans panning shift shifts shifting transition transitions transitioning")
STYLE_SUBJECTS = words("""
    aesthetic angle atmosphere camera clip composition focus footage framing lens lighting mood music palette
    perspective shot sound sounds soundtrack style tone video
""")
