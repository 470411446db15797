# Made-up inputs, and what R makes of them. Run it in this folder; it needs the packages survival and limma.
library(survival)
library(limma)
set.seed(1)
save <- function(x, name) write.table(x, paste0(name, ".tsv"), sep = "\t", quote = FALSE, row.names = FALSE, na = "")

n <- 24
s <- data.frame(
  sample = sprintf("S%02d", 1:n), arm = rep(c("a", "b"), n / 2), patient = rep(sprintf("P%02d", 1:(n / 2)), each = 2),
  site = sample(rep(c("x", "y", "z"), n / 3)), age = round(rnorm(n, 60, 9), 1),
  visit = rep(c("v1", "v2", "v3"), n / 3), trio = rep(sprintf("T%d", 1:(n / 3)), each = 3),
  smooth = round(rnorm(n) + rep(0:1, n / 2), 4), tied = round(rnorm(n) + rep(0:1, n / 2)),
  time = ceiling(rexp(n, 0.15)), event = rbinom(n, 1, 0.75)
)
save(s, "samples")

# Each patient's influence over one less their share of the information, with Student's t.
clustered_p <- function(z) {
  fit <- coxph(Surv(time, event) ~ z, cbind(s, z), model = TRUE)
  information <- numeric(n)
  for (time in unique(s$time[s$event == 1])) {
    died <- s$time == time & s$event == 1
    for (gone in (seq_len(sum(died)) - 1) / sum(died)) {
      risk <- prop.table(((s$time >= time) - gone * died) * exp(coef(fit) * z))
      information <- information + risk * (z - sum(risk * z))^2
    }
  }
  influence <- rowsum(residuals(fit, "dfbeta"), s$patient) / (1 - rowsum(information, s$patient) * vcov(fit)[1])
  2 * pt(-abs(coef(fit)) / sqrt(sum(influence^2)), length(unique(s$patient[s$event == 1])) - 1)
}

rows <- list()
for (name in c("smooth", "tied")) {
  x <- s[[name]]
  z <- as.vector(scale(x))
  plain <- summary(coxph(Surv(time, event) ~ z, s))
  adjusted <- summary(coxph(Surv(time, event) ~ z + age + site, s))
  model <- lm(z ~ arm + age + site, s)
  rows[[name]] <- suppressWarnings(data.frame(
    cell_type = name,
    wilcox = wilcox.test(x[s$arm == "a"], x[s$arm == "b"])$p.value,
    signed_rank = wilcox.test(x[s$arm == "a"], x[s$arm == "b"], paired = TRUE)$p.value,
    kruskal = kruskal.test(x, factor(s$site))$p.value,
    friedman = friedman.test(x, s$visit, s$trio)$p.value,
    paired_t = t.test(x[s$arm == "a"], x[s$arm == "b"], paired = TRUE)$p.value,
    lm_effect = coef(model)[2], lm_lower = confint(model)[2, 1], lm_p = coef(summary(model))[2, 4],
    spearman = cor(x, s$age, method = "spearman"),
    spearman_p = cor.test(x, s$age, method = "spearman", exact = FALSE)$p.value,
    hazard = plain$conf.int[1, 1], hazard_lower = plain$conf.int[1, 3], hazard_p = plain$coefficients[1, 5],
    adjusted_hazard = adjusted$conf.int[1, 1], adjusted_hazard_p = adjusted$coefficients[1, 5],
    clustered_hazard_p = clustered_p(z),
    log_rank = 1 - pchisq(survdiff(Surv(time, event) ~ site, s)$chisq, 2)
  ))
}
save(do.call(rbind, rows), "tests")
curve <- survfit(Surv(time, event) ~ 1, s)
save(data.frame(time = curve$time, surviving = curve$surv, lower = curve$lower, upper = curve$upper), "curve")

genes <- 40
y <- 8 + matrix(rnorm(genes * n), genes) * sqrt(1 / rchisq(genes, 5))
y[1:8, s$arm == "b"] <- y[1:8, s$arm == "b"] + 1
y <- round(y, 2)
colnames(y) <- s$sample
gappy <- y
gappy[sample(length(y), 130)] <- NA
gappy[40, s$arm == "a"] <- NA
save(data.frame(gene = sprintf("G%02d", 1:genes), y), "genes")
save(data.frame(gene = sprintf("G%02d", 1:genes), gappy), "gappy")
top <- function(y, formula, coef) {
  topTable(eBayes(suppressWarnings(lmFit(y, model.matrix(formula, s)))), coef, number = Inf, sort.by = "none", confint = TRUE)
}
two <- top(gappy, ~ age + site + arm, "armb")
paired <- top(gappy, ~ patient + arm, "armb")
save(data.frame(
  effect = two$logFC, lower = two$CI.L, p = two$P.Value, q = two$adj.P.Val,
  paired_effect = paired$logFC, paired_p = paired$P.Value, three_p = top(y, ~site, 2:3)$P.Value
), "limma")
