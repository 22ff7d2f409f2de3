# What all figures share. Reads: name, heading, note, and height in pixels if it is set.
set encoding utf8
if (!exists("height")) { height = 520 }
if (exists("png")) {
    set terminal pngcairo size 1440, 1.5 * height noenhanced font "DejaVu Sans,10" \
        fontscale 1.5 linewidth 1.5 pointscale 1.5 background "white"
    set output name.".png"
} else {
    set terminal svg size 960, height noenhanced font "sans-serif,12" background "white"
    set output name.".svg"
}
data = "./".name.".tsv"
set datafile separator tab

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes differ as well.
blue = 0x0072B2; vermilion = 0xD55E00; green = 0x009E73; orange = 0xE69F00
purple = 0xCC79A7; sky = 0x56B4E9; ink = 0x222222; grey = 0x777777; pale = 0xDDDDDD
array palette[7] = [blue, vermilion, green, orange, purple, sky, ink]
array shapes[7] = [7, 5, 9, 13, 11, 6, 4]
colour(i) = palette[(i - 1) % 7 + 1]
shape(i) = shapes[(i - 1) % 7 + 1]

set border 3 linecolor rgb grey
set tics nomirror out scale 0.6 textcolor rgb ink
set style line 100 linecolor rgb pale linewidth 1
set grid ytics linestyle 100
set key at screen 0.5, screen 0.015 center bottom horizontal Left reverse samplen 2.5 width 1
set bmargin 6.5
set tmargin 4.5
set label 1 heading at screen 0.015, screen 1 offset 0, -1.2 textcolor rgb ink \
    font (exists("png") ? "DejaVu Sans Bold,11" : "sans-serif Bold,15")
set label 2 note at screen 0.015, screen 1 offset 0, -2.6 textcolor rgb 0x555555

# A column of the rows whose column `key` is `wanted`.
only(key, wanted, value) = column(key) == wanted ? column(value) : NaN
