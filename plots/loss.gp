# Training loss by step. Reads: stretches (a name for each start and rollback), verdict, steps.
set xlabel "step"
set ylabel "loss of the step's samples"
set rmargin 3
set tmargin 5.8
set label verdict at graph 1, graph 1 right offset 0, 0.7 textcolor rgb ink
set offsets 0.5, 0.5, 0.01, 0.01
set autoscale xfix
if (stretches_count == 0) {
    set xrange [0:1]
    set yrange [0:1]
    array stretches[1] = [""]
}
if (steps < 8) { set xtics 1 }
named = 5  # more names would not fit in the key
# Steps that are done again are drawn smaller, so that the first attempt still shows.
size(i) = i == stretches_count && i > 1 ? 0.45 : 0.95

plot data using "step":(only("stretch", 0, "loss")) with linespoints linewidth 6 pointtype 7 \
        pointsize 1.5 linecolor rgb 0xCCCCCC title "uninterrupted", \
    for [i = 1:stretches_count] data using "step":(only("stretch", i, "loss")) with linespoints \
        linewidth 1.3 pointtype shape(i) pointsize size(i) linecolor rgb colour(i) \
        title (i <= named ? stretches[i] : ""), \
    NaN notitle
